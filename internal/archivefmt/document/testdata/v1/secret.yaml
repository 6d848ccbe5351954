apiVersion: v1
data:
  greeting: "ENC[AES256_GCM,data:A3eA6gsMHI0=,iv:P8m1CXBNh7xhJNoVdb6smwpLBYjMDsWxdyLLKsme9qs=,tag:mCFhaC2/UNA0iGdAe97UjQ==,type:str]"
immutable: true
kind: Secret
metadata:
  annotations:
    note: "ENC[AES256_GCM,data:j/C3RyX2,iv:dft/dLvQD/TXNJdPcPxDa4QdTbPtCZV9+lwM1rjhamg=,tag:fppo0FHDUwiQorwdmU9/vQ==,type:str]"
  name: db
  namespace: shop
sops:
  age:
  - enc: |
      -----BEGIN AGE ENCRYPTED FILE-----
      YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBVWFRBTUVXQ3NxcWhFQzlj
      d2VkV29Jb0pMZHFZd1pzRzV1WWZ2bkdJeG5BCk1QODh6Wmx2M25GWldPREE2b2VI
      R2xGVTVncTZacUM3OFFjeDl2WWVqMmsKLS0tIGQrdVVOU0cyUll0dzFoeUg5S3hB
      QW8zS3pyZkRrSkkwNVc0RW5TeUpYWHcKGIbkhd57H0Terwp43gpAacxuPrJexuDp
      qHM+MDA0YpARWUiknkZDrBe96G1zAx9Yi/iD5jG4jjGE1C/BWYmBCg==
      -----END AGE ENCRYPTED FILE-----
    recipient: age17aqaypc925hm3m84q8uld0v52srxuh3z5l7dtqsam8eamhzrgguqmg0wh7
  encrypted_regex: "^(data|stringData|annotations)$"
  lastmodified: "2026-12-25T13:12:13Z"
  mac: "ENC[AES256_GCM,data:SWatK7YhpH9F/RXaO96P6FcH/exDpYXoHsSdxcvq8nsNnzSXoFDqA3RAeQtGQvFz08T90yN8AwDKKsimrVvBNzJHq3RwIXj3n/zp1tnxMINuVIaPnqdIm6+NutP18HsKyIGFcM3jVCw4yg51tI/Jf6lRYMpdIgnvft5rVIIHCSA=,iv:3NB2ABf+ctJZMTBU6cbNgeaw4LkNqMuNeLQIcTZt1ME=,tag:7NfwXdQ/H8ZbPZtqFEz9oQ==,type:str]"
  switchyard_digest: v1-80d71b5eb53470204ff9a4c5eb120487ff67fae86e7e331a835f9c97a2527716-0dc35e6506facad5
  version: "3.13.1"
type: Opaque
