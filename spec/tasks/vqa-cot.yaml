name: vqa-cot
title: VQA, chain of thought
kind: vqa
user: "{question} Please think step by step, then answer the question."
reply: "Thought: {thought}\nAnswer: {answer}"
max_new_tokens: 256
answer_marker: "answer:"
most_answer_words: 10
