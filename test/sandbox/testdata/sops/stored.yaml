apiVersion: v1
kind: Secret
type: addons.projectsveltos.io/cluster-profile
metadata:
    namespace: $NS
    name: $NAME
stringData:
    values.yaml: ENC[AES256_GCM,data:W3tUZ+3p9vuRwCO4ORSfiXd2R+I=,iv:hHHHD4xQej17vgaLfAgqcZ1cVOMW6uOQrg7bUgioy3w=,tag:VPsFpCr0uxkI3eQont9+/A==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBETU9qMjZ0VkZGbFU5N3hC
            SlVNR0RudHQ5NjdlV0lFSkU2K2pPaStuR25JCkJ4MFRWVEhFWFlrUUltVHhXOEdH
            WjNZNWdmMk1mNm9Xb0huOUNJNEdyNFkKLS0tIGhIUjdYeTdtTWJtVTNidWlBUWpR
            NlJvbTMzRS9HWHVBeE8xZmszamdDUTgKHSsf0QTmn2nbGAjHY07CWLleCw1l8Fs8
            yMSKiYpluu8xdfNrBqSiDgdId+LESc4n0UDxj+dz7Ov/JTf8Tu6h6g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1lm6nkjjp0ayfcuy0cpjq9p760gteckhf0pjygpu9zsr4pew7vghs2gq6gq
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-29T20:56:29Z"
    mac: ENC[AES256_GCM,data:SH0FSBvNShcrU6FtKy5/ckYbYRqem98APX6erw4q76D/STg8Z5MgvGoygdiMMWLXfdrZiLUOyC/2C1YtYIkeMgmlW1jmZG0oRoB1fbyCzyQwrH533DbsSNm/abhnfVcgwDPBFZ2pSMtybkrzyWPe6C3qLY3f/vN+WPK2jae9qNI=,iv:ofAuUeCpocsJYPL5HTcSLqJa9ypylgmBCRqGf5+WyNU=,tag:c0JGDKUAptNzamkPcnTDog==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
