name: vqa
title: VQA, direct
kind: vqa
user: "{question} Please answer the question."
reply: "Answer: {answer}"
max_new_tokens: 256
answer_marker: "answer:"
most_answer_words: 10
