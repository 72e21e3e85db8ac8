name: internvl3.5
checkpoint: OpenGVLab/InternVL3_5-8B-HF
image_settings: {crop_to_patches: true, min_patches: 1, max_patches: 12}
reply_lead: " "
system: 你是书生·万象，英文名是InternVL，是由上海人工智能实验室、清华大学及多家合作单位联合开发的多模态大语言模型。
note: >-
  One of the paper's six. The paper ran OpenGVLab/InternVL3_5-8B through its own code, which adds this system message;
  this is the makers' conversion for transformers.
