repo:
  namespace: pmlib
