apiVersion: v1
kind: Secret
metadata:
    namespace: $NS
    name: $NAME
stringData:
    password: ENC[AES256_GCM,data:Vt1khR+8M9uRi64xWxoX,iv:V8CGK7sS/iRizWjhsLhaFgX+pcgIYaG1fAusxED3ppY=,tag:mU/B2Ofsx9KUOzjyXADMWQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBHamJFVGpZRzBGUHpHc2pn
            ZkNYWEduZ0JqcTF3bDc2VHFJY3V1WURXUHhFCkhwRlFrUFFuQU9jbWt6eXU1UzZG
            b1Jyd3BWTUoybHN0WGZNck9oK052M2sKLS0tIFV1eGFwRFY2c3VDMkhkWU5jS3Y3
            RG5OS3M3S05NQ3VnMFdHelNSR3R1dUkKQ/yMdBilbCoO3mU/qgMXBYJCizIrswYD
            YLz1gpudNgOV2p4NmcGdchZKs/qM1iZCp9IoCVAlV9Qx0wQlCVzp7w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1wf9vrzlg59m4ypp97q4vcmrww9dukq3vg7uha9gty8vmreqc4glqlvkacu
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:vOOXl9ygVWNr542peIvQePXsz8jP1GurTvF0wNSaRlSyUVKae3DXf539W5R/HM1Vmw6zDG89SyZ2bZ3LInNxeVu5x7SmwRiCNMfjGKb48v0TOBWxOXrQXLYalYtnhpsU8xCbfUxND1E/P9lNKif48Cva1h68aPQeynrcylFBjfU=,iv:qbFQltcF/vc86ALV/LbOaW+3ba8/yoZUgyEBv4HSOq4=,tag:3/L04o0AdR6DZplHH0LeBg==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
