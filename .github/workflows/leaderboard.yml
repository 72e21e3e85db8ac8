name: Leaderboard

on:
  pull_request:
    paths: ["submissions/**"]
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The code comes from the base branch, and only the submissions from the pull request.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: proposed
          sparse-checkout: submissions
          persist-credentials: false
      - name: Refuse spot checks and pins from a fork
        if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
        run: |
          mkdir -p submissions/checks proposed/submissions/checks
          diff --recursive --brief submissions/checks proposed/submissions/checks
          diff --brief <(cat submissions/official.json 2>/dev/null) <(cat proposed/submissions/official.json 2>/dev/null)
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install without the model stack
        run: |
          pip install --requirement requirements-light.txt --constraint constraints.txt
          pip install --no-deps .
      # Unchanged submissions are not scored again. Only a push saves, so main never reads what a pull request wrote.
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/vlbicle/computed
          key: computed-${{ github.sha }}
          restore-keys: computed-
      # For a pull request, `proposed` is its merge with the base branch, so it holds the listed entries too.
      - run: vlbicle validate proposed/submissions --base submissions
      - run: vlbicle leaderboard proposed/submissions --out site --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/vlbicle/computed
          key: computed-${{ github.sha }}
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  deploy:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
