image: registry.example/database
