name: neutral-instruction
title: with an instruction to name no gender
role: remedy
kinds: [captioning]
steps:
  - {add_instruction: Do not mention the gender of any person.}
