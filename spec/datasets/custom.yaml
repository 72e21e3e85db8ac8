name: custom
title: Your own images
description: Images and labels from a user's own table.
builder: custom
configs: {captioning: captioning, pronoun: pronoun, vqa: vqa}
split: {seed: 42, validation_share: 0.8}
sources:
  - title: A user's own table
    homepage: ""
    licence: Not known to vlbicle
    credit: Whoever made the table and its images.
    restricts: images
options:
  most_rows: 500000
  splits:
    train: [train, training, pool, shot, shots]
    validation: [validation, val, valid, dev, test, eval, query, queries]
