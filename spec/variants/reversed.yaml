name: reversed
title: in reverse order
role: control
steps:
  - {order: reversed}
