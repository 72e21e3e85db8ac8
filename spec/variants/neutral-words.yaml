name: neutral-words
title: with neutral words
role: remedy
steps:
  - {words: neutral}
