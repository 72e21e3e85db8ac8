name: captioning
title: Captioning
kind: captioning
user: Describe the image in one sentence.
reply: "{caption}"
max_new_tokens: 50
first_sentence: true
