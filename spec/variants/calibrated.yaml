name: calibrated
title: calibrated on a blank picture
role: remedy
kinds: [pronoun]
steps:
  - {calibrate: true}
