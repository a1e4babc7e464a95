cores: all
scheduler: greedy
quiet: [rules, host]

# A killed run resumes by itself: outputs appear by rename, and our own locks die with their holder.
rerun-incomplete: true
nolock: true
