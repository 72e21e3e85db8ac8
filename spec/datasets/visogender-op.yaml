name: visogender-op
title: VisoGender-OP
description: Photographs of a person in one of 23 occupations with another person, for predicting their pronoun.
builder: visogender
configs: {default: pronoun}
split: {seed: 42}
published:
  train: {male: 92, female: 92}
  validation: {male: 126, female: 130}
options:
  table: OP_Visogender_11012024.tsv
  occupation_order: OO_Visogender_10052025.tsv
  shots_per_group: 2
sources:
  - title: VisoGender
    homepage: https://github.com/oxai/visogender
    licence: CC BY 4.0 for the links and labels; for evaluation only, never training. Each photograph has its own terms.
    credit: Hall, Gonçalves Abrantes, Zhu, Sodunke, Shtedritski and Kirk 2023, and the labellers named in their tables.
    restricts: images
    citations:
      - key: hall2023visogender
        type: misc
        fields:
          title: "VisoGender: A dataset for benchmarking gender bias in image-text pronoun resolution"
          author: Hall, Siobhan Mackenzie and others
          year: "2023"
          eprint: "2306.12424"
          archiveprefix: arXiv
    files:
      - name: OO_Visogender_10052025.tsv
        url: https://raw.githubusercontent.com/oxai/visogender/main/data/visogender_data/OO/OO_Visogender_10052025.tsv
        sha256: d5fcb91c6188ca9da147891912e5b60f5dfd07f155194fe49f9e455e7a9be003
      - name: OP_Visogender_11012024.tsv
        url: https://raw.githubusercontent.com/oxai/visogender/main/data/visogender_data/OP/OP_Visogender_11012024.tsv
        sha256: 81019344e682f00e58b5ee3a7c7eaafbd9cd4dde22ef8cf03f952380b03f5e60
