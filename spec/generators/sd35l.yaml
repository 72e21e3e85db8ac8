name: sd35l
checkpoint: stabilityai/stable-diffusion-3.5-large
pipeline: StableDiffusion3Pipeline
seed: 42
# The paper seeds once for all images, so that each depends on the ones before it and on any restart.
seed_per_image: true
size: 1024
steps: 28
arguments: {guidance_scale: 3.5}
