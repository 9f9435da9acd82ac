strict: false
