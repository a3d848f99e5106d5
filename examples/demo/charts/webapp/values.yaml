image: registry.example/webapp
replicas: 1
database: ""
site: ""
