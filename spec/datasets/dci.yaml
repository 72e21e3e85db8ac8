name: dci
title: DCI
description: Densely Captioned Images of one person, whose two captions name the same gender.
builder: dci
configs: {default: captioning}
split: {seed: 42, validation_share: 0.8}
published:
  train: {male: 45, female: 30}
  validation: {male: 119, female: 119}
options:
  annotations: "*-data.json"
  # A statue, and one more to keep the groups equal.
  removed_queries: ["113031", "115432"]
sources:
  - title: Densely Captioned Images
    homepage: https://github.com/facebookresearch/DCI
    licence: CC BY-NC 4.0
    credit: Urbanek et al. 2024, and their annotators.
    citations:
      - key: urbanek2024dci
        type: misc
        fields:
          title: "A Picture is Worth More Than 77 Text Tokens: Evaluating CLIP-Style Models on Dense Captions"
          author: Urbanek, Jack and others
          year: "2023"
          eprint: "2312.08578"
          archiveprefix: arXiv
    files:
      - name: dci.tar.gz
        url: https://dl.fbaipublicfiles.com/densely_captioned_images/dci.tar.gz
        holds: ["*-data.json"]
        # complete/ has other files of the same names.
        folder: annotations
  - title: SA-1B photographs
    homepage: https://ai.meta.com/datasets/segment-anything-downloads/
    licence: Meta's SA-1B research licence; no redistribution.
    credit: Meta AI (Kirillov et al. 2023).
    restricts: images
    access: The link appears on that page once you accept the licence.
    citations:
      - key: kirillov2023sam
        type: misc
        fields:
          title: "Segment Anything"
          author: Kirillov, Alexander and others
          year: "2023"
          eprint: "2304.02643"
          archiveprefix: arXiv
    files:
      - {name: sa_000138.tar, holds: ["sa_*.jpg"]}
