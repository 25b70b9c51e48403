# Save as .gitlab-ci.yml, beside a lighter.yaml such as ../postgres-to-postgres, and add a
# pipeline schedule. Set the file's variables, and RELEASE_URL (the address under which
# a release's files are), as CI/CD variables.
.lighter:
  image: buildpack-deps:stable-curl
  before_script:
    - |
      curl -fsSL --retry 3 -O "$RELEASE_URL/SHA256SUMS"
      archive=$(grep -o 'lighter-.*-linux-amd64\.tar\.gz' SHA256SUMS)
      curl -fsSL --retry 3 -O "$RELEASE_URL/$archive"
      sha256sum --check --ignore-missing SHA256SUMS
      tar -xzf "$archive"
      export PATH="$PWD/${archive%.tar.gz}/bin:$PATH"

plan:
  extends: .lighter
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - runner plan

sync:
  extends: .lighter
  resource_group: sync
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - runner run
