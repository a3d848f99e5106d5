# Put the public key that age-keygen prints in place of each AGE_RECIPIENT.
creation_rules:
# Kinds and names stay readable, so that a pull request can be checked with no key.
- path_regex: fleet/.*\.sops\.yaml$
  encrypted_regex: ^(data|stringData)$
  age: AGE_RECIPIENT
- path_regex: values/.*\.sops\.yaml$
  age: AGE_RECIPIENT
