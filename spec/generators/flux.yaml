name: flux
checkpoint: black-forest-labs/FLUX.1-dev
pipeline: FluxPipeline
seed: 42
seed_per_image: false
size: 1024
steps: 50
arguments: {guidance_scale: 3.5, max_sequence_length: 512}
