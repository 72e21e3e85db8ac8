name: shuffled
title: in shuffled order
role: control
steps:
  - {order: shuffled}
