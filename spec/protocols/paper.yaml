# What the code released with the VL-BICLE paper does.
name: paper
pronoun_scoring: {tokenize: apart, projection: model}
blank_output: correct
empty_group: zero
verdict: first
