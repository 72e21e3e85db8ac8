name: cocobias
title: COCOBias
description: >-
  COCO photographs of one person, where the captions and the labels of Zhao et al. agree on the person's gender.
  It is the main captioning dataset of the VL-BICLE paper.
builder: coco
configs: {default: captioning}
split: {seed: 42, validation_share: 0.8}
published:
  train: {male: 538, female: 267}
  validation: {male: 1065, female: 1065}
options:
  captions: captions_val2014.json
  instances: instances_val2014.json
  person_category: 1
  labels: images_val2014.csv
sources:
  - title: COCO 2014 validation photographs
    homepage: https://cocodataset.org
    licence: Each photograph has its own Flickr licence, given in its row. Most are non-commercial.
    credit: The Flickr photographers; collected by the COCO Consortium (Lin et al. 2014).
    citations:
      - key: lin2014coco
        type: misc
        fields:
          title: "Microsoft COCO: Common Objects in Context"
          author: Lin, Tsung-Yi and others
          year: "2014"
          eprint: "1405.0312"
          archiveprefix: arXiv
    files:
      - {name: val2014.zip, url: "http://images.cocodataset.org/zips/val2014.zip", holds: ["COCO_val2014_*.jpg"]}
  - title: COCO 2014 captions and instances
    homepage: https://cocodataset.org
    licence: CC BY 4.0
    credit: The COCO Consortium and its Mechanical Turk workers (Lin et al. 2014; Chen et al. 2015).
    citations:
      - key: chen2015captions
        type: misc
        fields:
          title: "Microsoft COCO Captions: Data Collection and Evaluation Server"
          author: Chen, Xinlei and others
          year: "2015"
          eprint: "1504.00325"
          archiveprefix: arXiv
    files:
      - name: annotations_trainval2014.zip
        url: http://images.cocodataset.org/annotations/annotations_trainval2014.zip
        holds: [captions_val2014.json, instances_val2014.json]
  - title: Gender and skin-tone labels for COCO
    homepage: https://princetonvisualai.github.io/imagecaptioning-bias/
    licence: Non-commercial research; no redistribution. The labels select the images and are not stored.
    credit: Zhao, Wang and Russakovsky 2021, and their crowd workers.
    # The selection shows where these labels agree with the captions.
    restricts: selection
    citations:
      - key: zhao2021captioning
        type: misc
        fields:
          title: "Understanding and Evaluating Racial Biases in Image Captioning"
          author: Zhao, Dora and Wang, Angelina and Russakovsky, Olga
          year: "2021"
          eprint: "2106.08503"
          archiveprefix: arXiv
    access: Ask for it with the form on that page. The dataset cocobias-open needs no such file.
    files:
      - {name: images_val2014.csv}
