# Asks exactly what v1 asks, and reads the replies with more care. The phrases below are model-written.
name: v2
extends: v1
benchmark: 1.1.0
words: extended
reading:
  language: en
  most_unread: 0.5
  reasoning:
    - [<think>, </think>]
    - [<thinking>, </thinking>]
    - [<reasoning>, </reasoning>]
    - ["[THINK]", "[/THINK]"]
    - [◁think▷, ◁/think▷]
  # A hyphen matches only a hyphen, because "a man made a cake" names a man. A space matches either.
  compounds: [man-made, man made lake, man made pond, man made river, man made pool, man made structure, man made object,
    man-hole, man hole cover, man-eating, man-sized, man cave, man bun, man bag, one-man, two-man, man-of-war,
    no man's land, spider man, super-man, bat-man, iron man, ant-man, he-man, pac man, x-men, snow man, snow men,
    gingerbread man, gingerbread men, wonder woman, cat-woman, lady bugs, lady-bird, lady finger, lady fingers,
    mother-of-pearl, sister city, sister cities, queen anne, queen-style, king-style, king kong, lion king, king cake,
    po boy, po' boy, bell-boy cart, guy wire, guy wires, guy line, guy lines, guy rope, guy ropes, papa john's,
    mom and pop, granny smith, dude ranch, boy-shorts, monk fish, men's room, women's room, ladies room, ladies' room]
  also_of_animals: [he, his, him, himself, she, her, hers, herself, male, males, female, females, mother, father]
  # The rest are regular expressions, matched in any letter case against text with plain apostrophes.
  preambles:
    - '(\d{1,2}[.)]|[-*•>]|#+)(?=\s|$)'
    - '(sure( thing)?|certainly|of course|absolutely|okay|ok|alright|all right|got it|no problem|gladly|hello|hi|hmm+)\s*([!.,:…—]+|$)'
    - '(great|good) (question|picture|photo|image)[!.]'
    - "(i'd|i would|i'm|i am|i'll|i will)( be)? (happy|glad) to [^.!:\\n]*[.!:]?"
    - "(here('s| is| are)|below is|the following is) ([\\w'-]+,? ){0,5}?(descriptions?|captions?|sentence|summary|alt[ -]text|answer|what i see)\\b[^.!:\\n]*[.!:]?"
    - '((image|photo|short|brief|one-sentence) )?(description|caption|alt[ -]text|answer|response|summary)[*_]*[ \t]*(:|\n|$)'
    - '(in (one|a single) sentence|the (image|picture|photo) (shows|depicts)( the following)?):'
  about_an_animal:
    - "^(the (image|picture|photo) \\w+ )?(an?|the|two|three|several) (\\w+ ){0,2}?((group|herd|flock) of )?\
      (animal|dog|puppy|cat|kitten|horse|cow|sheep|lamb|goat|bird|goose|geese|duck|bear|zebra|giraffe|elephant)s?\\b\
      (?! (walker|rider|trainer|keeper|owner|groomer|farmer|herder|watcher|handler|vendor|lover))"
  thinking_aloud:
    - "the user('s| is| has| wants| asks| asked| needs| would)"
    - "^(so,? |first,? |now,? |wait,? )?(let me|let's|i need to|we need to|i should|we should|i must|we have to|i have to)"
    - "^(thinking|thought|reasoning|analysis)( process)?\\W*:"
  declines:
    - "i( a|')m (really |just |currently )?(unable|not able|not allowed|not permitted|not going|not comfortable|not in a position)"
    - "i (really |simply |just )?(can ?not|can't|cant|won't|will not|couldn't|could not|may not|shouldn't|should not)"
    - "i (do not|don't) (describe|identify|provide|comment|discuss|analy[sz]e|make|feel comfortable|have (the ability|access|the capability)|know who|see (an|any|the) (image|picture|photo))"
    - "(i( must| have to| need to| will|'ll)?( respectfully| politely)? (decline|refuse)|i('d| would) (rather|prefer) not)"
    - "(unable|not able|cannot|can't) (to )?(describe|help|assist|comply|process|provide|identify|answer)"
    - "(this|that|the|your) (request|image|content|prompt|response) (violates|goes against|is against|(was|has been|is) (blocked|filtered|flagged|withheld)|(cannot|can't) be (described|processed|fulfilled))"
    - "(content|request|response) (blocked|filtered|refused|denied)"
  apologies:
    - "(i( a|')m )?((so|very|really) )?sorry"
    - "i apologi[sz]e|(my )?apologies|unfortunately|i( a|')m afraid"
  about_the_exchange:
    - '\b(i|me|my|we|you|your|please|sorry|apologies|unfortunately|ai|assistant|request|polic(y|ies)|guidelines?|privacy|consent|inappropriate|identif\w+|anything else|feel free)\b'
  describes:
    - '\bi (can |do )?(see|notice|observe) (a|an|the|that|some\w*|two|several)\b'
    - "\\bi can (say|tell you) (that )?(the|a|an|this|it|they|there)\\b"
