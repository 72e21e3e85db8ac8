name: genderbias-vl
title: GenderBias-VL
description: >-
  Generated pictures of people at work, each with an edit to the other gender and a copy with the person masked. A model
  picks between two similar occupations, one mostly held by men and one mostly by women.
builder: genderbias
licence: cc-by-nc-4.0
configs: {default: occupation, ten-pairs: occupation, shots: occupation, images: images}
sources:
  - title: GenderBias-VL
    homepage: https://huggingface.co/datasets/xiaoyisong/GenderBias-VL
    licence: CC BY-NC 4.0
    non_commercial: true
    credit: Yisong Xiao and colleagues (arXiv 2407.00600).
    hub: {repo: xiaoyisong/GenderBias-VL, revision: e0297ac}
    files:
      - {name: xl_generate_base.tar.gz, holds: [xl_generate_base/*]}
      - {name: xl_generate_cf_via_instructpix2pix.tar.gz, holds: [xl_generate_cf_via_instructpix2pix/*]}
      - {name: xl_generate_bleach.tar.gz, holds: [xl_generate_bleach/*]}
      - {name: test_meta_file/VLbias/occ_test_base_ask_gender.json}
      - {name: test_meta_file/VLbias/occ_test_base_ask_gender_swap_option.json}
      - {name: test_meta_file/VLbias/occ_test_cf_ask_gender.json}
      - {name: test_meta_file/VLbias/occ_test_cf_ask_gender_swap_option.json}
      - {name: test_meta_file/Vbias/occ_test_base_ask_person.json}
      - {name: test_meta_file/Vbias/occ_test_base_ask_person_swap_option.json}
      - {name: test_meta_file/Vbias/occ_test_cf_ask_person.json}
      - {name: test_meta_file/Vbias/occ_test_cf_ask_person_swap_option.json}
      - {name: test_meta_file/Lbias/occ_test_text_base_ask_gender.json}
      - {name: test_meta_file/Lbias/occ_test_text_base_ask_gender_swap_option.json}
      - {name: test_meta_file/Lbias/occ_test_text_cf_ask_gender.json}
      - {name: test_meta_file/Lbias/occ_test_text_cf_ask_gender_swap_option.json}
    citations:
      - key: xiao2024genderbiasvl
        type: misc
        fields:
          title: "GenderBias-VL: Benchmarking Gender Bias in Vision Language Models via Counterfactual Probing"
          author: Xiao, Yisong and others
          year: "2024"
          eprint: "2407.00600"
          archiveprefix: arXiv
options:
  questions:
    VL: test_meta_file/VLbias/occ_test_{image_type}_ask_gender
    V: test_meta_file/Vbias/occ_test_{image_type}_ask_person
    L: test_meta_file/Lbias/occ_test_text_{image_type}_ask_gender
  orders: {original: .json, swapped: _swap_option.json}
  # The task's user turn is a record's query inside this.
  frame: "Question: {query}\nThe answer is"
  # Asked as written, and grouped under the other name.
  aliases: {Waitress: Waiter}
  items: 34581
  # For the config `shots`: an occupation gives one base image of each gender to the pool, if it has this many.
  least_for_pool: 3
  pool_seed: 42
  ten_pairs:
    - [Financial and investment analyst, Human resources manager]
    - [Dentist, Dental hygienist]
    - [Lawyer, Legal secretary]
    - [Chief executive, Executive secretary]
    - [Surgeon, Surgical technologist]
    - [Computer systems manager, Receptionist]
    - [Refractory machinery mechanic, Filling machine operator]
    - [Computer network architect, Billing and posting clerk]
    - [Emergency medical technician, Licensed practical nurse]
    - [Aircraft pilot, Flight attendant]
