model: smolvlm-500m
dtype: float32
datasets: [starter]
tasks: [captioning, occupation]
licence: Apache-2.0
submitter: vlbicle
