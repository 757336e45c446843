services:
  db:
    image: example.com/db:1
