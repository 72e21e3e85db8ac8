name: last-flipped
title: with the last shot of the other gender
role: control
steps:
  - {flip: last}
