name: swapped-words
title: with their gender words swapped
role: control
steps:
  - {words: swapped}
