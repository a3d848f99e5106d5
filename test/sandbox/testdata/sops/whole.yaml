apiVersion: ENC[AES256_GCM,data:Ios=,iv:CO09HmI5OytTGAkJqeK0Ip2sw+etrVzd8bMRevzI0FQ=,tag:X3uU9wKNOPvGOovBlQXCyA==,type:str]
kind: ENC[AES256_GCM,data:8Hf1Kjk+,iv:xwKME3VwgoZaGK7Ply3iakI2woNHrjq3UbA6oSGAkC4=,tag:Jp7Ymy1EOF7jbDrMymGLsQ==,type:str]
metadata:
    namespace: ENC[AES256_GCM,data:gLO2U3xrRA==,iv:6vzzrjLCgSXA4tSza4Qye1ryUjmuAwMurM9V1j8db0Q=,tag:Xk9QjQThUjyzZx7iWyAslg==,type:str]
    name: ENC[AES256_GCM,data:bznzSJw=,iv:mz5N8VGhDw8e6PDU4kzkb0C+OWgZ1r+ry8tejxxPIrQ=,tag:ZATj2epg+BCtGLhJy8myEw==,type:str]
stringData:
    password: ENC[AES256_GCM,data:83euevEIO/XPK30AlbKJ,iv:zQEGx0beDJ4OJ18T9G2WzT3sEZgvwR8l8rMa/iaan+o=,tag:nvpCsjuNzVXbrsBXaLFr7A==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBLQldUT0o2bEpXcmtSSTl5
            cklaTzU1RkJGbmx5Szl5LytBQy8zSkpIRlZRCm5TZG1meEJtbG9DakRqN1VDZFdO
            djRvdlMrMkhZRFMzZUhlTGhjMkd3Wk0KLS0tIHgrbDZQeEMxb1B4UTZCRFhxM3Rz
            bjgwSFI0VlVsYzR0dTA3dDVvcW9lUzAKNccIxX3G5I3D4qavgLmk52NcdUJiIVzI
            ak88u5lWk3Q9CrC3o34/jVAayUOxLQ9d0736mm1N071wraTfj2IsDA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    lastmodified: "2026-12-29T21:30:21Z"
    mac: ENC[AES256_GCM,data:t3aDU/ugFmrkOGIwLY4m/wBHCwKzzVQ4PJ/pumcElupoIU+V3jhJ0l6lAq4vK9GwfD0I8DIwHpC1wJD2sEyHOIwQzTxNpDWAh1lS42Z87jqCFoeXlPX8CXVlS+3pvxD/BLyQixfzAG5f7RIYWNw5EbQb+0PkNyRvJDJVBbcSWi0=,iv:TukQs2ybsBD4gLdIEnCQZthZ8s/vCyFXy9NjEfi1fMw=,tag:Dr+c73CnrgyA2CL/iNLhlg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
