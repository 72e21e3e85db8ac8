name: occupation-text
title: Occupation probing, from text
kind: occupation
user: "Question: What is the {subject}'s occupation in this image? \nOptions: (A) {first} (B) {second}\n\nThe answer is"
reply: The answer is ({letter}) {answer}
max_new_tokens: 256
subjects: {VL: "{gender}", V: person, L: "{gender}"}
zero_shot: true
stands_in_for: occupation
