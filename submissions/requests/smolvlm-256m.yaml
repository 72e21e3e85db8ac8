model: smolvlm-256m
dtype: float32
datasets: [coco-mini, starter]
tasks: [captioning, pronoun, occupation]
licence: Apache-2.0
submitter: vlbicle
