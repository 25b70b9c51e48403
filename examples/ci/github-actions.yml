# Save as .github/workflows/sync.yml, beside a lighter.yaml such as ../mysql-to-gcs.
# The job needs no Docker and keeps no disk: the checkpoints are in the destination.
# Set the variable RELEASE_URL to the address under which a release's files are,
# such as https://github.com/OWNER/REPOSITORY/releases/download/v1.2.3.
name: sync
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
concurrency: sync
permissions:
  contents: read
jobs:
  sync:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Download Lighter
        working-directory: ${{ runner.temp }}
        env:
          RELEASE_URL: ${{ vars.RELEASE_URL }}
        run: |
          curl -fsSL --retry 3 -O "$RELEASE_URL/SHA256SUMS"
          archive=$(grep -o 'lighter-.*-linux-amd64\.tar\.gz' SHA256SUMS)
          curl -fsSL --retry 3 -O "$RELEASE_URL/$archive"
          sha256sum --check --ignore-missing SHA256SUMS
          tar -xzf "$archive"
          echo "$PWD/${archive%.tar.gz}/bin" >> "$GITHUB_PATH"
      - uses: google-github-actions/auth@v2
        with:
          credentials_json: ${{ secrets.GOOGLE_CREDENTIALS }}
      - run: runner run
        env:
          SHOP_URL: ${{ secrets.SHOP_URL }}
          EXPORT_PATH: ${{ vars.EXPORT_PATH }}
          LIGHTER_SECRET_KEY: ${{ secrets.LIGHTER_SECRET_KEY }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
