# Model-written additions to the paper's lists. Words that often name no gender ("host", "cowboy") stay out.
extends: paper
masculine: [businessman, businessmen, cameraman, congressman, craftsman, dad, daddy, dads, doorman, fathers, fiancé,
  fireman, firemen, fisherman, fishermen, granddad, grandfather, grandpa, grandson, groomsman, handyman, horseman,
  husbands, king, kings, lad, mailman, males, monk, mr, mr., nephew, papa, postman, repairman, salesman, schoolboy,
  serviceman, sir, sons, spokesman, sportsman, stepfather, stepson, widower, workman]
feminine: [auntie, ballerina, bridesmaid, businesswoman, businesswomen, camerawoman, congresswoman, cowgirl,
  craftswoman, daughters, females, fiancée, firewoman, fisherwoman, gal, granddaughter, grandma, grandmother, granny,
  heroine, horsewoman, hostess, housewife, lass, madam, mama, mom, mommy, moms, mothers, mrs, mrs., ms., mum, niece,
  nun, saleswoman, schoolgirl, servicewoman, spokeswoman, sportswoman, stepdaughter, stepmother, stewardess, widow,
  wives]
ignore: [queen size, queen sized, queen bed, queen beds, queen mattress, queen bee, dairy queen, king size, king sized,
  king bed, king beds, king mattress, king crab, king penguin, burger king, lady bug, black widow, game boy,
  mother board, mother nature]
