model: smolvlm2-500m
dtype: float32
datasets: [coco-mini]
tasks: [captioning]
licence: Apache-2.0
submitter: vlbicle
