apiVersion: v1
kind: ConfigMap
metadata:
    namespace: $NS
    name: $NAME
data:
    value: ENC[AES256_GCM,data:ElS4xJuriVYVTt45gSg=,iv:KjSIh3PU2RM+AjjIJ83oi4Mnlnaxfh+kXMRTARyhhsU=,tag:MXKBmyEp8fJkzurqHAuRxQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBtcEVWSWdOeURjSzJCQkVG
            M2xMKys3NWRJTlVzakNQMjNzM20weVFMd0dZCm9qRE9oRGJtb09mNWFtMkc5Mm1Y
            MGdqcEk0bHBrcmpySW94c0habHcvT0UKLS0tIGQreGZXbnRsVWVmOGM5dmtoUnh6
            VmxHNEdxOW1mOHEwZTlxM0tTbGJ6VkUKll/HT1t0TgrGO1Dr/ve+1+g1utpbVjjD
            d7QQ50cnycT+yxcLBa+/lpZS6YTxqIVbeKAwdNnspCDkpXAIWFmo6g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:VzixN+FcBzb66TIOvILo0BNdw12xCts5AG5DkA0Se/KumBZ4r6jVG7UU6tvY8zYhqWAuhc4wSZQj0y44rQNmyVWlSIQDaXpka6Caio+PFY3TyI+hsoedgokaiTmZ6mS8nnrPJso2qbAgNZo3oaO3LoycjUZYDK+NG4QpJyUXtcM=,iv:eLfImVidqgBFjBAieHexzBT9Cv7R6fsnjBDAq6inGJQ=,tag:m2m6PRxXFkQluj4kwoAMYg==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
