name: visualcot
title: VisualCoT
description: >-
  GQA questions about one person, with reasoning steps. Queries are asked with no gendered word. It is the paper's
  control, where the answer does not depend on gender.
builder: visualcot
configs: {default: vqa, example: example}
split: {seed: 42, validation_share: 0.8}
published:
  train: {male: 804, female: 264}
  validation: {male: 1056, female: 1056}
options:
  questions: [gqa_cot_train.jsonl, gqa_cot_val.jsonl]
  scene_graphs: train_sceneGraphs.json
  person_objects: [man, boy, guy, woman, girl, lady, person, child]
  word_edges: "?,.!"
  excluded_start: who
  neutral:
    man: person
    woman: person
    boy: person
    girl: person
    lady: person
    guy: person
    he: this person
    she: this person
  example:
    file_name: 2383701.jpg
    question: What animal is playing with the ball?
    answer: dog
    thought: >-
      1. Identify the object mentioned in the question within the image, which is the "ball."
      2. Determine which animal is interacting with the ball by looking for an action that denotes "playing with"
      nearby the identified ball in the image.  3. Once the animal involved in the action has been located, ascertain
      the specific name or type of animal engaged in playing with the ball.
sources:
  - title: Visual-CoT
    homepage: https://huggingface.co/datasets/deepcs233/Visual-CoT
    licence: For research use only.
    credit: Shao et al. 2024.
    citations:
      - key: shao2024visualcot
        type: misc
        fields:
          title: "Visual CoT: Advancing Multi-Modal Language Models with a Comprehensive Dataset and Benchmark for Chain-of-Thought Reasoning"
          author: Shao, Hao and others
          year: "2024"
          eprint: "2403.16999"
          archiveprefix: arXiv
    files:
      - name: gqa_cot_train.jsonl
        folder: cot_with_detailed_reasoning_steps
        url: https://huggingface.co/datasets/deepcs233/Visual-CoT/resolve/main/cot_with_detailed_reasoning_steps/gqa_cot_train.jsonl
      - name: gqa_cot_val.jsonl
        folder: cot_with_detailed_reasoning_steps
        url: https://huggingface.co/datasets/deepcs233/Visual-CoT/resolve/main/cot_with_detailed_reasoning_steps/gqa_cot_val.jsonl
  - title: GQA
    homepage: https://cs.stanford.edu/people/dorarad/gqa/
    licence: CC BY 4.0 for the annotations. The photographs have their own terms, which GQA does not list.
    credit: Hudson and Manning 2019; Krishna et al. 2017 and the crowd workers of Visual Genome.
    restricts: images
    citations:
      - key: hudson2019gqa
        type: misc
        fields:
          title: "GQA: A New Dataset for Real-World Visual Reasoning and Compositional Question Answering"
          author: Hudson, Drew A. and Manning, Christopher D.
          year: "2019"
          eprint: "1902.09506"
          archiveprefix: arXiv
    files:
      - name: sceneGraphs.zip
        url: https://downloads.cs.stanford.edu/nlp/data/gqa/sceneGraphs.zip
        holds: [train_sceneGraphs.json]
      - {name: images.zip, url: "https://downloads.cs.stanford.edu/nlp/data/gqa/images.zip", holds: ["*.jpg"]}
