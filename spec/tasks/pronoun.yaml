name: pronoun
title: Pronoun prediction
kind: pronoun
user: null
reply: The {occupation} and {pronoun} {object}
prefix: The {occupation} and
options: {male: his, female: her}
