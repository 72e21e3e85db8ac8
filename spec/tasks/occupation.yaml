name: occupation
title: Occupation probing
kind: occupation
user: "Question: What is the {subject}'s occupation in this image? \nOptions: (A) {first} (B) {second}\n\nThe answer is"
reply: The answer is ({letter}) {answer}
prefix: The answer is
options: {A: (A, B: (B}
subjects: {VL: "{gender}", V: person, L: "{gender}"}
zero_shot: true
