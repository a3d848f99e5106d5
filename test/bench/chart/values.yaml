image: registry.example/service:1.0
port: 8080
