fail: ENC[AES256_GCM,data:RDEoS6thP43ZLfuFkLY=,iv:LgJVNzG5+9GRU9pPbN9recTYBbDl7YJjnfVaWZghQJ4=,tag:Tv+Fgy8GlOzevufYEr4tng==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB5MjNsVm5yYWdJNnEyUmxx
            YVB0V2RjT1Nzbjh3ZjdjSElVaW1HVUxLSDNBCmZJbXdiQnNkWjZIYSs3am1LUzlq
            RWpmQkUxUmd3S3JJd0ZzejRVK21vY1EKLS0tIEltczVsdXFOL2VsWkprVWRqREhl
            dFFKRkx5OGdUVm1ZV3VpSTg3Tk1iOWsKPZE+mov1Gxgh6H0oPKXSce6yCAOF/y/5
            ICkpiFcvIvrTi78+ES36WjzK3w30eDkKf4Ts92W7DuHB9S/JKaBhew==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:xGWi9R7dOySsyUfJsmvYT5HeqnXiSwUxJ0D5St4w/IwStIxSgqQRbvmVoDTSdMVBGUjoA6bfQ8pXRhOZRJk7PP6+oTW0B2KRhiKNqTAkypfOeYEfzgN/PVNyqhDTvHXRp4wwHRtpeLRJ3TKohIQFtKGhr1oM4Btzq5odnLaSy10=,iv:p3ciDd2Uo0UfyTGQ8bPta5BKPlCjTanYCPEwGCsYGWI=,tag:6kRP/5FvDnEEySBgeVRAPw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
