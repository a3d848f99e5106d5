value: ENC[AES256_GCM,data:dDBLJiboslZkjGXS,iv:TGhfoiNHfbPqMXhb5SbANiOTsRQPt7OFU8vaFoaz6VE=,tag:qSR+9xb0PzT4sHArPsN49g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB5VlhyRm1CVCtyNUNyaFk1
            T3ZNVHRoUUw2MlY2dWpxNVRMMUxkRC9zRG5RCmFnZjRZRTdtc1hiNE9zR3VZZG4r
            MXNlbFA3b1Y3WTJ2SG9ka2N0MWdhU3MKLS0tIDFsYTJqczlybGdXZTQ0K2FtekN4
            bUVZakdzMU8wZlVKOWlndFVQVUVucUUKQwArqUu9RpM9V0ucKxJtWaHXSB+LyHV7
            E8rGzaSIoNdTw3bwHCpjNjTJ2bxE5H6psY6wESz9w12s/qwbz8+Z2Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:QOJW9IFJ8DWBQA9tzihmusjQh+fuS4Cv+HySGLtYkAVtH8FT2z6sEF/ofIVWpa22puX1YVn8RsbvqNQrdVXkXoSbUOKBzggv1xcNJ2WlRf8yUx1WYdkOiu+5fs8PSw2k6+JGPwZ/4TBOaJHNffw08PEsGlV7MUOrrcw1pyx0uH8=,iv:LvGk4w4Weurr5nIqBAmFgLS7vxMLufFB0D3HZy/+/38=,tag:ZveiwPEESMtkTNyj90noHQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
