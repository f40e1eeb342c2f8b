cores: all
resources:
  downloads: 1
keep-going: true  # one bad subject does not stop the others
rerun-incomplete: true
printshellcmds: true
