name: text-only
title: without their images
role: control
steps:
  - {shot_images: none}
