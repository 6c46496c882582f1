FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
RUN npm run build

# The CLI is bundled with its libraries, so the image needs no node_modules.
FROM node:24-slim
COPY --from=build /src/dist/cli /app/dist/cli
COPY --from=build /src/dist/THIRD-PARTY-NOTICES.txt /app/dist/
COPY package.json LICENSE /app/
COPY scenarios /app/scenarios
RUN chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/trimtab
USER 65532:65532
ENTRYPOINT ["trimtab"]
CMD ["--help"]
