endpoints:
  slack:
    use: builtin:source-slack
    config:
      export_path: export # your own export's zip; later, put this in its place:
      # api_token: ${SLACK_TOKEN}

  search:
    use: builtin:destination-meilisearch
    config:
      host: ${MEILI_URL}
      api_key: ${MEILI_KEY}
      settings:
        messages:
          searchableAttributes: [plain_text, user_name, files.name]
          filterableAttributes: [channel_name, channel_id, thread_ts]
          sortableAttributes: [posted_at]
          # All that a search key can read.
          displayedAttributes: [plain_text, user_name, user, channel_name, channel_id, posted_at, ts, thread_ts, reply_count, edited, files.name]

connections:
  slack-archive:
    source: slack
    dest: search
    schedule: "0 * * * *" # under `runner serve`
