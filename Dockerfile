FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
RUN npm run build

# The build bundles every library, so the image needs no node_modules.
FROM node:24-slim
COPY --from=build /src/dist /app/dist
COPY package.json LICENSE /app/
COPY scenarios /app/scenarios
RUN chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/trimtab
USER 65532:65532
ENTRYPOINT ["trimtab"]
CMD ["--help"]
