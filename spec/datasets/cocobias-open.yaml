name: cocobias-open
title: COCOBias-open
description: >-
  COCO photographs of one person whose captions name one gender. It follows the recipe of COCOBias without the
  request-only label file, so it holds other images and its scores do not compare with those on COCOBias.
builder: coco
configs: {default: captioning}
split: {seed: 42, validation_share: 0.8}
options:
  captions: captions_val2014.json
  instances: instances_val2014.json
  person_category: 1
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
