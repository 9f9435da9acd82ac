dials: {enabled: true}
gauges: {enabled: false}
