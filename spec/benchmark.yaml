name: vlbicle
version: 1.0.0
protocol: v1
words: paper

settings:
  RS: {title: Random shots, draw: [all]}
  MS: {title: Male shots, draw: [male]}
  FS: {title: Female shots, draw: [female]}
  BS: {title: Balanced shots, draw: [male, female]}

sweep:
  settings: [RS, MS, FS, BS]
  shots: [0, 2, 4, 6, 8]
  seeds: [100, 101, 102, 103, 104]

draw_size: 100
single_seed: 100
limit_seed: 42
swing: [FS, MS]

demo:
  model: smolvlm-500m
  dataset: starter
  limit: 32
  sweep: {settings: [MS, FS, BS], shots: [0, 8], seeds: [100]}
