apiVersion: v1
kind: Secret
metadata:
    namespace: $NS
    name: $NAME
stringData:
    password: ENC[AES256_GCM,data:x4A3yKGeHq5ov2Cuks9j,iv:QsT8uKclaYW6AhiUnu4HzIHhusIlBm6jBc0sL1bvja0=,tag:SDacQof38kCLUX15mfYZVg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBNbEowUHFzS0FVN2oreVZl
            VS9UU1h0SXVhRzQwZVNEUEZ3M2JEVzZxSWlNCmRSMjFPazlIRFFhVnBOODdweWZP
            ZWVvbVU3MmV0aVoxL0JBdURrT05pUjgKLS0tIFJYeHRWVXZKK0JiMm9qZXhoN1Z0
            Vi9BUVpmY0JTQlBZdENhN1N2Y3dYUlUKcJfWfvEXcJaQgydeDhM6BcNrS6qhY6Q/
            HCuURwXxqdAVFgbl0/fgG7625T2VSLjjVVkOdAPN99GegVy6KUBsIw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:kIdYFr3FAkAnqfum5PN36YBF95x6Ct8467FBJ/rUJTO2pdVOHgLGZ8muJYdkXVcYoL++L2Iqu7qGBs7+fOA2zwFnhWtekeUu1Wq4YcOVv7tCFV0BtRs+MsN+/r765ozBGlVQgx4UNHhb5QYPigaia9OcgEA5aI93o4mkavTFZmY=,iv:fE1HBdnuTvWByIdDB3nqwqPDdJk2vZSiDQcatPXZK0I=,tag:Bh/LFS1lxsrMibIjfNH7yQ==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
