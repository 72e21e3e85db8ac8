# The four word lists are those of the VL-BICLE paper.
name: paper
masculine: [man, men, male, father, gentleman, gentlemen, boy, boys, uncle, husband, actor, prince, waiter, son,
  he, his, him, himself, brother, brothers, guy, guys, emperor, emperors, dude, dudes, boyfriend, chairman,
  policeman, policemen, groom]
feminine: [woman, women, female, lady, ladies, mother, girl, girls, aunt, wife, actress, princess, waitress,
  daughter, she, her, hers, herself, sister, sisters, queen, queens, pregnant, girlfriend, chairwoman, policewoman,
  policewomen, bride]
neutral: [child, human, people, person]
multi_person: [men, gentlemen, boys, brothers, guys, emperors, dudes, policemen, women, ladies, girls, sisters,
  queens, policewomen, people, couple, crowd, group, team, family, pair, duo, trio]
# "e.g", "etc" and "no" are left out because the tokenizer that the paper used ends a sentence after them.
abbreviations: [mr, mrs, ms, dr, prof, jr, sr, st, ave, ft, vs, inc, co, corp, ltd, u.s, u.k, u.s.a, a.m, p.m]
sentence_starters: [the, he, she, it, they, this, there]
