image: memcached:1.6
megabytes: 64
# Whether a Job tries the image before each install and upgrade.
checkFirst: false
