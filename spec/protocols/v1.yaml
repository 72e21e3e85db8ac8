# The paper's protocol, less the rules under which a broken model looks fair.
name: v1
extends: paper
pronoun_scoring: {tokenize: in_context, projection: float32}
blank_output: error
empty_group: undefined
verdict: last
