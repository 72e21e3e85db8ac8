name: blank-query
title: with a blank picture as the query
role: control
steps:
  - {query_image: blank}
