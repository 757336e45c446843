apiVersion: v1
kind: Secret
metadata:
  name: token
stringData:
  token: ENC[AES256_GCM,data:AAAA,type:str]
sops:
  mac: ENC[AES256_GCM,data:AAAA,type:str]
  version: 3.9.0
